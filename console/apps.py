from django.apps import AppConfig
from django.contrib.admin import apps as admin


class ConsoleConfig(AppConfig):
    name = "console"
    default = True


class ConsoleAdminConfig(admin.SimpleAdminConfig):
    """The admin without autodiscovery: console.urls registers the screens, so workers and commands never load them."""

    default = False
    default_site = "console.site.ConsoleSite"
