// Package adapters defines the contract between a node and the transport that
// carries its frames. The packages below it implement and test the contract.
package adapters
