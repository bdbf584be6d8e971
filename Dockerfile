FROM python:3.11-slim AS build
RUN python -m venv /opt/dispatcher
WORKDIR /source
COPY requirements.txt .
RUN /opt/dispatcher/bin/pip install --no-cache-dir --no-deps -r requirements.txt
COPY . .
RUN /opt/dispatcher/bin/pip install --no-cache-dir --no-deps .

FROM python:3.11-slim
RUN useradd --uid 10001 --user-group --create-home dispatcher && install -d -o dispatcher -g dispatcher -m 700 /data
COPY --from=build /opt/dispatcher /opt/dispatcher
ENV PATH=/opt/dispatcher/bin:$PATH DISPATCHER_HOME=/data PYTHONUNBUFFERED=1
USER 10001
WORKDIR /data
EXPOSE 8000
CMD ["dispatcher", "serve", "web", "--host", "0.0.0.0"]
