from django.contrib import admin as django_admin
from django.urls import path

from console import admin  # noqa: F401

urlpatterns = [path("", django_admin.site.urls)]
