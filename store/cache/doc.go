// Package cache shares the results of decoding. A value is found by the bytes
// that it was decoded from, so it can never be stale, and losing it costs only
// the time to decode it again. One cache may serve every node of a process.
package cache
