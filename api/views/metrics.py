from django.http import HttpResponse
from drf_spectacular.utils import extend_schema

from api.base import ApiView, operation
from api.serializers import Fields


@extend_schema(exclude=True)
class Metrics(ApiView):
    @operation(who="admin")
    def get(self, given: Fields) -> HttpResponse:
        """Metrics in Prometheus's text format"""
        # Only a process that is scraped loads the library.
        from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

        from dispatch_queue.metrics import Collector

        return HttpResponse(generate_latest(Collector()), content_type=CONTENT_TYPE_PLAIN_0_0_4)
