// Package memory is a store that lasts as long as its process. It is cheap
// enough for a simulation to give one to each of many thousands of nodes.
package memory
