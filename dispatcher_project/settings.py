"""Django and Celery settings. Everything an operator may change comes from the environment."""

import sys
from urllib.parse import urlsplit

import environ
from django.http.request import split_domain_port

from console.theme import UNFOLD  # noqa: F401
from dispatcher_project.database import connection_settings
from dispatcher_project.errors import OperatorError
from dispatcher_project.home import Home
from dispatcher_project.logs import logging_settings
from dispatcher_project.redis_urls import broker_url, client_url

env = environ.Env()
env.ENVIRON = Home.find().environment()

SECRET_KEY = env.str("SECRET_KEY")
# Where agents and people reach this instance.
PUBLIC_URL = env.str("DISPATCHER_PUBLIC_URL", default="http://127.0.0.1:8000").rstrip("/")
_public = urlsplit(PUBLIC_URL)
if _public.scheme not in ("http", "https") or not _public.hostname or _public.path:
    raise OperatorError("DISPATCHER_PUBLIC_URL must be of the form https://dispatcher.example.com, with no path.")
ALLOWED_HOSTS = ["127.0.0.1", "localhost", "[::1]", split_domain_port(_public.netloc)[0]]
ALLOWED_HOSTS += env.list("DISPATCHER_HOSTS", default=[])
CSRF_TRUSTED_ORIGINS = [PUBLIC_URL]
if _public.scheme == "https":
    SECURE_SSL_REDIRECT = SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = True
    SECURE_SSL_HOST = _public.netloc
    SECURE_HSTS_SECONDS = 30 * 24 * 3600
    # HSTS for subdomains, and preloading, bind hosts that are not ours. They are the proxy's to set.
    SILENCED_SYSTEM_CHECKS = ["security.W005", "security.W021"]

FLOWER_URL = env.str("DISPATCHER_FLOWER_URL", default="http://127.0.0.1:5555")
REDIS_URL = client_url(env.str("REDIS_URL", default="unix:///dispatcher-is-not-running"))
BROKER_URL = broker_url(REDIS_URL)

# The defaults lead nowhere: they let commands that need no server, such as makemigrations, run without one.
DATABASE_URL = env.str("DATABASE_URL", default="postgres:///dispatcher?host=/dispatcher-is-not-running")
DATABASES = {"default": connection_settings(DATABASE_URL)}
# A fixed set of threads keeps one connection each; core.sql prepares the hot statements on it.
DATABASES["default"]["CONN_MAX_AGE"] = None
DATABASES["default"]["OPTIONS"].update(prepare_threshold=0, connect_timeout=3)
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

INSTALLED_APPS = [
    "console",
    "unfold.apps.BasicAppConfig",
    "console.apps.ConsoleAdminConfig",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.sessions",
    "django.contrib.messages",
    "django.contrib.staticfiles",
    "rest_framework",
    "drf_spectacular",
    "drf_spectacular_sidecar",
    "audit",
    "core.jobs",
    "agents",
    "agents.members",
    "boards",
    "boards.importers",
    "dispatch_queue",
    "dispatch_queue.webhooks",
    "dispatch_queue.schedules",
    "api",
    "bus",
    "dispatcher_project",
]

# Browser pages only: the token API is served without middleware.
MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "console.failures.DatabaseDown",
]
# A form sends each ticked agent twice: as it is, and as it was shown.
DATA_UPLOAD_MAX_NUMBER_FIELDS = 10_000
CSRF_FAILURE_VIEW = "console.failures.csrf_failure"
ROOT_URLCONF = "dispatcher_project.urls"
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
                "console.owner.rights",
            ]
        },
    }
]
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": f"django.contrib.auth.password_validation.{rule}Validator"} for rule in ("MinimumLength", "CommonPassword")
]
LOGIN_REDIRECT_URL = "admin:index"
STATIC_URL = "/static/"
WHITENOISE_USE_FINDERS = True
USE_I18N = False
TIME_ZONE = "UTC"

LOGGING = logging_settings(
    env.str("DISPATCHER_LOG_FORMAT", default="text" if sys.stderr.isatty() else "json"),
    env.str("DISPATCHER_LOG_LEVEL", default="info"),
)

from api.settings import REST_FRAMEWORK, SPECTACULAR_SETTINGS  # noqa: E402, F401
