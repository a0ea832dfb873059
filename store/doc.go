// Package store defines the contract between a node and whatever keeps its
// state. The packages below it implement and test the contract.
package store
