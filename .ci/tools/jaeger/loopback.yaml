# A Jaeger that listens on loopback alone, and keeps its traces in memory.
service:
  extensions: [jaeger_storage, jaeger_query]
  pipelines:
    traces:
      receivers: [otlp]
      exporters: [jaeger_storage_exporter]
  telemetry:
    metrics:
      level: none
    logs:
      level: warn

extensions:
  jaeger_storage:
    backends:
      traces:
        memory:
          max_traces: 10000
  jaeger_query:
    enable_tracing: false # or it sends its own spans to port 4317
    storage:
      traces: traces
    http:
      endpoint: "127.0.0.1:${env:QUERY_PORT:-16686}"
    grpc:
      endpoint: "127.0.0.1:0"

receivers:
  otlp:
    protocols:
      http:
        endpoint: "127.0.0.1:${env:OTLP_PORT:-4318}"

exporters:
  jaeger_storage_exporter:
    trace_storage: traces
