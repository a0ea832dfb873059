// Package store defines the contract between a node and whatever keeps its
// state: a [Store] applies batches of records, and scans them back at a start.
//
// Below it, bolt keeps records in a folder and memory in a map, and storetest
// checks any other store.
package store
