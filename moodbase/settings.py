"""Django's settings. The defaults are the safe ones; docs/operator.md lists what the environment can change."""

from pathlib import Path
from urllib.parse import urlsplit

import environ
from csp.constants import NONE, SELF

from moodbase import __version__, environment
from moodbase.home import open_home, secret

VERSION = __version__
HOME = open_home()
if (HOME / "settings.env").exists():
    environ.Env.read_env(HOME / "settings.env")
env = environ.Env()

SECRET_KEY = secret(HOME, "signing", size=48)
PSEUDONYM_KEY = secret(HOME, "pseudonyms")
ENCRYPTION_KEY = secret(HOME, "encryption")
FILES_DIR = MEDIA_ROOT = HOME / "files"
SCRATCH_DIR = FILE_UPLOAD_TEMP_DIR = HOME / "scratch"
FILE_UPLOAD_PERMISSIONS = 0o600

PACKAGE = Path(__file__).resolve().parent
ASSETS = PACKAGE.parent if (PACKAGE.parent / "pyproject.toml").exists() else PACKAGE / "_assets"

INSTALLED_APPS = [
    "moodbase",
    "jobs",
    "refits",
    "scoring",
    "predictions",
    "registry",
    "exchange",
    "clinic",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.humanize",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "django.forms",
    "allauth",
    "allauth.account",
    "allauth.mfa",
    "django_htmx",
    "rest_framework",
]

MIDDLEWARE = [
    "moodbase.middleware.answer_health_checks",
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "csp.middleware.CSPMiddleware",
    "moodbase.middleware.forbid_caching",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "registry.accounts.sessions.SessionRules",
    "django.contrib.auth.middleware.LoginRequiredMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "allauth.account.middleware.AccountMiddleware",
]

ROOT_URLCONF = "moodbase.urls"

# Pages

TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [ASSETS / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
                "registry.access.context",
            ],
        },
    },
]
FORM_RENDERER = "django.forms.renderers.TemplatesSetting"
# In a cookie, a message that names a patient would stay on the clinic's computer.
MESSAGE_STORAGE = "django.contrib.messages.storage.session.SessionStorage"

STATIC_URL = "/static/"
STATICFILES_DIRS = [ASSETS / "static", HOME / "static"]
WHITENOISE_USE_FINDERS = True

LANGUAGE_CODE = "en-gb"
FORMAT_MODULE_PATH = "moodbase.formats"
TIME_ZONE = environment.time_zone()
USE_TZ = True

# Database

SQLITE_OPTIONS = {
    # A transaction that starts as a reader cannot wait for the write lock, so each takes it at once.
    "transaction_mode": "IMMEDIATE",
    "timeout": 30,
    # Without recursive triggers INSERT OR REPLACE passes the append-only guards; secure_delete overwrites erased text.
    "init_command": (
        "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; PRAGMA recursive_triggers=ON; PRAGMA secure_delete=ON;"
        "PRAGMA cache_size=-32000"
    ),
}
if environment.url("DATABASE_URL", "postgres", "postgresql", "sqlite"):
    DATABASES = {"default": env.db_url("DATABASE_URL")}
else:
    DATABASES = {"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": str(HOME / "registry.sqlite3")}}
DATABASES["default"] |= {"CONN_MAX_AGE": None, "CONN_HEALTH_CHECKS": True}
if DATABASES["default"]["ENGINE"].endswith("sqlite3"):
    DATABASES["default"]["OPTIONS"] = SQLITE_OPTIONS
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

# Lockout counts must be shared by all processes, and must work while Redis is down.
CACHES = {
    "default": {
        "BACKEND": "django.core.cache.backends.db.DatabaseCache",
        "LOCATION": "cache",
        "OPTIONS": {"MAX_ENTRIES": 100_000},
    }
}

# Jobs and e-mail

REDIS_URL = environment.url("REDIS_URL", "redis", "rediss")
BROKER_FILE = HOME / "broker.sqlite3"
JOB_LEASE_SECONDS = environment.positive_number("MOODBASE_LEASE_SECONDS", 60)
JOB_TICK_SECONDS = min(5, JOB_LEASE_SECONDS / 4)

EMAIL_BACKEND = "jobs.outbox.OutboxBackend"
mail_server = env.email_url("EMAIL_URL") if environment.url("EMAIL_URL", "smtp+tls", "smtp+ssl", "smtp") else {}
OUTBOX_DELIVERY_BACKEND = mail_server.pop("EMAIL_BACKEND", "django.core.mail.backends.filebased.EmailBackend")
vars().update(mail_server)
EMAIL_FILE_PATH = HOME / "mail"
EMAIL_TIMEOUT = 20

# The web

PUBLIC_URL = environment.public_url()
BASE_URL = PUBLIC_URL or "http://127.0.0.1:8000"
HOST_NAME = urlsplit(BASE_URL).hostname
HTTPS = urlsplit(BASE_URL).scheme == "https"
DEFAULT_FROM_EMAIL = env.str("MOODBASE_FROM_EMAIL", "") or f"moodbase@{HOST_NAME if HTTPS else 'localhost'}"

DEBUG = False
ALLOWED_HOSTS = [HOST_NAME] if HTTPS else ["127.0.0.1", "localhost", "[::1]"]
SECURE_SSL_REDIRECT = SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = HTTPS
SECURE_HSTS_SECONDS = 365 * 24 * 3600 if HTTPS else 0
SECURE_HSTS_INCLUDE_SUBDOMAINS = SECURE_HSTS_PRELOAD = HTTPS
SESSION_EXPIRE_AT_BROWSER_CLOSE = True
CSRF_COOKIE_HTTPONLY = True
CONTENT_SECURITY_POLICY = {
    "DIRECTIVES": {
        "default-src": [SELF],
        "base-uri": [NONE],
        "form-action": [SELF],
        "frame-ancestors": [NONE],
        "object-src": [NONE],
    }
}

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"discreet": {"()": "moodbase.logs.DiscreetFormatter"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "discreet"}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    # Naming Django's logger drops its default handler, which e-mails whole requests to the administrators.
    "loggers": {"django": {"handlers": [], "level": "WARNING"}, "waitress.queue": {"level": "ERROR"}},
}

# Sign-in

AUTH_USER_MODEL = "registry.User"
AUTHENTICATION_BACKENDS = ["allauth.account.auth_backends.AuthenticationBackend"]
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator", "OPTIONS": {"min_length": 12}},
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
    {"NAME": "django.contrib.auth.password_validation.NumericPasswordValidator"},
]
LOGIN_URL = "account_login"
LOGIN_REDIRECT_URL = "/"
IDLE_MINUTES = environment.positive_number("MOODBASE_IDLE_MINUTES", 30)
SESSION_COOKIE_AGE = max(12 * 3600, 2 * 60 * IDLE_MINUTES)
PASSWORD_RESET_TIMEOUT = 3600

ACCOUNT_ADAPTER = "registry.accounts.adapters.AccountAdapter"
# A user's name is their address, except in the demo.
ACCOUNT_LOGIN_METHODS = {"email", "username"}
ACCOUNT_SIGNUP_FIELDS = ["email*", "username*", "password1*"]
ACCOUNT_SESSION_REMEMBER = False
ACCOUNT_LOGOUT_REDIRECT_URL = LOGIN_URL
ACCOUNT_REAUTHENTICATION_METHODS = ["password"]
ACCOUNT_EMAIL_NOTIFICATIONS = True
ACCOUNT_EMAIL_UNKNOWN_ACCOUNTS = False
ACCOUNT_EMAIL_SUBJECT_PREFIX = "moodbase: "
# An account comes from an invitation to its address, and its user cannot change that.
ACCOUNT_EMAIL_VERIFICATION = "none"
MFA_ALLOW_UNVERIFIED_EMAIL = True
# Five wrong passwords or codes lock an account. A whole hospital can share one network address, so that limit is loose.
ACCOUNT_RATE_LIMITS = {"login": None, "login_failed": "100/m/ip,5/15m/key"}
ACCOUNT_FORMS = {
    "login": "registry.accounts.forms.SignInForm",
    "reauthenticate": "registry.accounts.forms.ConfirmPasswordForm",
    "change_password": "registry.accounts.forms.ChangePasswordForm",
    "reset_password": "registry.accounts.forms.ForgottenPasswordForm",
    "reset_password_from_key": "registry.accounts.forms.ResetPasswordForm",
}

MFA_ADAPTER = "registry.accounts.adapters.SecondFactorAdapter"
MFA_SUPPORTED_TYPES = ["totp", "recovery_codes"]
MFA_TOTP_ISSUER = "moodbase"
# The code before and the code after also pass, for a phone whose clock is a little out.
MFA_TOTP_TOLERANCE = 1
MFA_FORMS = {
    "authenticate": "registry.accounts.forms.CodeForm",
    "activate_totp": "registry.accounts.forms.FirstCodeForm",
}

# The API

REST_FRAMEWORK = {
    "DEFAULT_RENDERER_CLASSES": ["rest_framework.renderers.JSONRenderer"],
    "DEFAULT_PARSER_CLASSES": ["rest_framework.parsers.JSONParser"],
    "DEFAULT_AUTHENTICATION_CLASSES": [],
    "DEFAULT_PERMISSION_CLASSES": ["rest_framework.permissions.IsAuthenticated"],
    "DEFAULT_SCHEMA_CLASS": "drf_spectacular.openapi.AutoSchema",
}
SPECTACULAR_SETTINGS = {
    "TITLE": "moodbase",
    "VERSION": "1",
    "COMPONENT_SPLIT_REQUEST": True,
    "SORT_OPERATIONS": False,
    "POSTPROCESSING_HOOKS": ["exchange.api.docs.forbid_unknown_fields"],
}
