from django.apps import AppConfig


class SchedulesConfig(AppConfig):
    name = "dispatch_queue.schedules"
