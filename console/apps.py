from django.apps import AppConfig
from django.contrib.admin import apps as admin


class ConsoleConfig(AppConfig):
    name = "console"
    default = True

    def ready(self) -> None:
        from django.contrib.auth.models import User
        from django.db.models.signals import post_save

        from console import selections, throttle
        from dispatch_queue import retention

        retention.tidying.connect(throttle.trim)
        retention.tidying.connect(selections.trim)
        post_save.connect(throttle.lift_after_new_password, sender=User)


class ConsoleAdminConfig(admin.SimpleAdminConfig):
    """The admin without autodiscovery: console.urls registers the screens, so workers and commands never load them."""

    default = False
    default_site = "console.site.ConsoleSite"
