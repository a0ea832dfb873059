package adaptertest_test

import (
	"fmt"
	"testing"

	"github.com/gohard/go-hard/adapters"
	"github.com/gohard/go-hard/adapters/adaptertest"
	"github.com/gohard/go-hard/adapters/inmem"
)

// A transport's test is one call: adaptertest.Run(t, factory).
func ExampleFactory() {
	var factory adaptertest.Factory = func(*testing.T) adaptertest.Network {
		network := inmem.NewNetwork()
		return adaptertest.Network{
			Listen: func(addr adapters.Addr) (adapters.Transport, error) { return network.Listen(addr) },
		}
	}

	transport, _ := factory(nil).Listen("")
	fmt.Println(transport.Addr())
	// Output: node-1
}
