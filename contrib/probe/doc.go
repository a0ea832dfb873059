// Package probe gets inventories from files and fits them to what a node should
// offer. Load reads any of the four formats; Override, KeepBack and Latencies
// change an inventory; and Lock keeps two nodes on one machine from offering the
// same hardware. The packages below it read one format each, and sysfs probes
// the machine itself.
package probe
