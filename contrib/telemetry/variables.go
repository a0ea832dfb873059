package telemetry

// This file reads the variables that say whether and how to export. The SDK reads the
// rest: headers, certificates, time-outs, sampling and batching.

import (
	"fmt"
	"net/url"
	"os"
	"strings"
)

// A signal is what is exported.
type signal string

const (
	traces  signal = "traces"
	metrics signal = "metrics"
)

// A protocol is a way of speaking OTLP.
type protocol uint8

const (
	none protocol = iota
	overHTTP
	overGRPC
)

// setting returns an OTLP variable and its value: the signal's own, or else the common one.
func (s signal) setting(suffix string) (name, value string) {
	for _, name = range []string{"OTEL_EXPORTER_OTLP_" + strings.ToUpper(string(s)) + "_" + suffix, "OTEL_EXPORTER_OTLP_" + suffix} {
		if value = strings.TrimSpace(os.Getenv(name)); value != "" {
			break
		}
	}
	return name, value
}

// protocol returns how to export a signal. It is none after an error.
func (s signal) protocol() (protocol, error) {
	name, endpoint := s.setting("ENDPOINT")
	if wanted, err := s.wanted(endpoint != ""); !wanted {
		return none, err
	}
	// The SDK would dial its default address in place of one that it cannot read.
	if u, err := url.Parse(endpoint); endpoint != "" && (err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https") {
		return none, fmt.Errorf("%s must be a URL such as http://127.0.0.1:4318", name)
	}
	switch name, value := s.setting("PROTOCOL"); strings.ToLower(value) {
	case "", "http/protobuf":
		return overHTTP, nil
	case "grpc":
		return overGRPC, nil
	case "http/json":
		if s == traces {
			return overHTTP, nil
		}
		fallthrough
	default:
		return none, fmt.Errorf("%s is %.40q, but must be http/protobuf or grpc", name, value)
	}
}

// wanted reports whether the variables ask for a signal over OTLP. Where they choose no
// exporter, having an endpoint asks for it.
func (s signal) wanted(hasEndpoint bool) (wanted bool, err error) {
	if strings.EqualFold(strings.TrimSpace(os.Getenv("OTEL_SDK_DISABLED")), "true") {
		return false, nil
	}
	name := "OTEL_" + strings.ToUpper(string(s)) + "_EXPORTER"
	chosen := strings.Fields(strings.ReplaceAll(strings.ToLower(os.Getenv(name)), ",", " "))
	for _, exporter := range chosen {
		switch {
		case exporter == "otlp":
			wanted = true
		case exporter == "none", exporter == "prometheus" && s == metrics: // the program says where that is served
		default:
			return false, fmt.Errorf("%s names %.40q, but must be otlp or none", name, exporter)
		}
	}
	return wanted || len(chosen) == 0 && hasEndpoint, nil
}
