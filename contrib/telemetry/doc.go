// Package telemetry gives nodes somewhere to send their traces and metrics: an OTLP
// collector such as Jaeger, chosen by the standard OTEL_* variables, and Prometheus.
//
// Nothing is exported or dialled unless a variable asks for it. Spans leave from a
// bounded queue on a goroutine of their own, so a collector that is down or slow costs
// spans, and never delays a request. No global provider or handler is set.
package telemetry
