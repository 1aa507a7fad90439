"""A version's report, in the order of the TRIPOD checklist."""

from predictions.relapse.report import model, overview, participants, performance, sensitivity
from predictions.relapse.settings import risk_thresholds
from refits.models import Version
from refits.report import Section


def sections(version: Version) -> list[Section]:
    report, parameters = version.report, version.parameters
    return [
        overview.summary(report, parameters),
        overview.methods(parameters),
        participants.flow(report),
        participants.description(report),
        participants.missing_data(report),
        participants.sample_size(report),
        model.development(report, parameters),
        model.equation(report, parameters),
        performance.internal_validation(report),
        performance.clinical_use(report, risk_thresholds()),
        performance.by_site(report),
        performance.by_condition(report),
        sensitivity.analyses(report),
        sensitivity.risk_of_bias(report),
        sensitivity.exploratory(report),
        overview.limitations(),
    ]
