"""The `dispatcher` command."""

import os
import sys


def main() -> int:
    os.environ["DJANGO_SETTINGS_MODULE"] = "dispatcher_project.settings"
    from django.core.management import execute_from_command_line

    execute_from_command_line(["dispatcher", *sys.argv[1:]])
    return 0
