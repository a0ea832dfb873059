// Package storetest checks that a store keeps the contract of store.Store.
package storetest
