"""Every route, and who may use it. A new route must be added here, or the isolation test fails.

A name in braces is one of a site's objects (see `world.py`); such a route is walked for both sites. The staff
roles are all at the near site. An administrator's routes are open to them for both.
"""

from exchange.exporting.tables import catalogue

ANONYMOUS, NO_SECOND_FACTOR, NO_ROLE = "anonymous", "manager without a second factor", "no role"
ENTRY, CLINICIAN, MANAGER, ADMINISTRATOR, RESEARCHER = "entry", "clinician", "manager", "administrator", "researcher"
SITE_TOKEN, PROJECT_TOKEN, REFIT_TOKEN = "site token", "project token", "refit token"

CLINICAL = {CLINICIAN, MANAGER}
STAFF = {ENTRY, *CLINICAL}
SIGNED_IN = {NO_ROLE, ADMINISTRATOR, RESEARCHER, *STAFF}
TOKENS = {SITE_TOKEN, PROJECT_TOKEN, REFIT_TOKEN}
EVERYONE = {ANONYMOUS, NO_SECOND_FACTOR, *SIGNED_IN, *TOKENS}
# Until the second factor is set up, even the public pages lead to setting it up.
PUBLIC = EVERYONE - {NO_SECOND_FACTOR}

_ROUTES = [
    (
        PUBLIC,
        """
        /accounts/login/ /accounts/inactive/ /accounts/2fa/code/ /accounts/password/reset/
        /accounts/password/reset/sent/ /accounts/password/reset/done/ /accounts/password/reset/key/0-spent/
        /accounts/invitation/{invitation}/ /answer/{link}/ /api/v1/schema/ /api/v1/docs/
        """,
    ),
    (EVERYONE, "/accounts/logout/"),
    # The first-run link, which died with the first account, and the API's answer to an unknown address.
    (set(), "/setup/{setup}/ /api/v1/unknown/"),
    (SIGNED_IN | {NO_SECOND_FACTOR}, "/accounts/confirm/ /accounts/2fa/set-up/"),
    (
        SIGNED_IN,
        """
        / /session/ /accounts/ /accounts/password/ /accounts/2fa/ /accounts/2fa/replace/
        /accounts/2fa/recovery-codes/ /accounts/2fa/recovery-codes/new/
        """,
    ),
    (
        STAFF,
        """
        /patients/ /patients/search/ /patients/enrol/ /patients/{patient}/open/ /patients/{patient}/record/
        /patients/{patient}/identity/ /patients/{patient}/visit/ /patients/{patient}/add/sex/
        /patients/{patient}/self-report/ /patients/responses/{response}/ /patients/details/{detail}/ /lists/due/
        /imports/ /imports/{upload}/ /imports/{upload}/progress/ /imports/{upload}/faults/ /imports/{upload}/discard/
        /imports/mappings/{mapping}/
        """,
    ),
    ({ENTRY, MANAGER}, "/imports/{upload}/undo/"),  # its author, and the site's manager
    (
        CLINICAL,
        """
        /alerts/ /alerts/?show=acknowledged /alerts/{alert}/ /patients/{patient}/chart/ /patients/{patient}/review/
        /lists/unanswered/ /lists/screens/ /lists/worsened/ /lists/risk/
        """,
    ),
    (
        {MANAGER},
        """
        /patients/{patient}/merge/ /patients/{patient}/merge/{duplicate}/undo/ /patients/{patient}/transfer/
        /patients/{patient}/rights/ /patients/{patient}/rights/download/ /patients/{patient}/rights/erase/
        /site-settings/ /site-settings/{site}/ /site-settings/{site}/schedules/new/
        /site-settings/{site}/schedules/{schedule}/ /site-settings/{site}/wording/hads/ /dashboard/ /dashboard/{site}/
        """,
    ),
    (
        {MANAGER, ADMINISTRATOR},
        """
        /staff/ /staff/{site}/ /staff/{site}/{invited}/ /staff/{site}/{invited}/invite/ /audit/ /audit/download/
        /tokens/{token}/revoke/
        """,
    ),
    ({MANAGER, ADMINISTRATOR, RESEARCHER}, "/tokens/"),
    ({RESEARCHER, ADMINISTRATOR}, "/research/ /research/{project}/ /research/{project}/codebook/"),
    ({RESEARCHER}, "/research/{project}/download/?table=visits&format=csv"),
    (
        {ADMINISTRATOR},
        """
        /start/ /sites/ /sites/new/ /sites/{site}/edit/ /users/ /users/invite/ /users/{invited}/ /users/{invited}/link/
        /users/{invited}/grant/ /users/{invited}/reset/ /users/{invited}/remove/ /operations/
        /research/new/ /research/{project}/edit/ /research/{project}/snapshots/ /research/snapshots/{snapshot}/delete/
        /models/ /models/scales/ /models/adjustment/settings/ /models/runs/{run}/ /models/runs/{run}/cancel/
        /models/relapse/data/
        /models/versions/{version}/ /models/versions/{version}/activate/ /models/versions/{version}/withdraw/
        /models/versions/{version}/tables/gad7-reliability.csv /models/versions/{version}.json
        """,
    ),
    (
        {PROJECT_TOKEN},
        "/api/v1/ /api/v1/all/ /api/v1/changes/ /api/v1/codebook/ /api/v1/manifest/ "
        + " ".join(f"/api/v1/{table}/" for table in catalogue(identified=False)),
    ),
    (
        {SITE_TOKEN},
        """
        /api/v1/site/patients/ /api/v1/site/responses/ /api/v1/imports/ /api/v1/imports/{sent}/
        /api/v1/imports/{sent}/faults/ /api/v1/fhir/metadata /api/v1/fhir/Patient /api/v1/fhir/Patient/_search
        /api/v1/fhir/Patient/{patient} /api/v1/fhir/Patient/{patient}/$everything
        /api/v1/fhir/QuestionnaireResponse?patient={patient} /api/v1/fhir/QuestionnaireResponse/{QuestionnaireResponse}
        /api/v1/fhir/Observation?patient={patient} /api/v1/fhir/Observation/{Observation}
        /api/v1/fhir/Questionnaire /api/v1/fhir/Questionnaire/phq9 /api/v1/fhir/CodeSystem
        /api/v1/fhir/CodeSystem/{CodeSystem} /api/v1/fhir/Organization /api/v1/fhir/Organization/{site}
        """,
    ),
    ({REFIT_TOKEN}, "/api/v1/refits/ /api/v1/refits/{run}/"),
]

ROUTES = {address: allowed for allowed, addresses in _ROUTES for address in addresses.split()}
