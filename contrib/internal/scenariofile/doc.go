// Package scenariofile reads a user's own scenario for package sim from a YAML or JSON
// file, which names an inventory, says how far apart its hosts are, and lists streams
// of requests:
//
//	system: hosts.csv         # any format that probe.Load reads
//	latencies: regions.csv    # optional, as probe.LoadLatencies reads
//	latency: 200us            # one way, wherever nothing else says
//	length: 1m
//	requests:
//	  - request: 8 core + 1 gpu
//	    rate: 5/s
//	    duration: 2s..10s
//
// The manual's page on simulation lists every field.
package scenariofile
