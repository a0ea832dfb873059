package main

import (
	"cmp"
	"testing"

	"github.com/gohard/go-hard/adapters"
	"github.com/gohard/go-hard/adapters/adaptertest"
)

func TestContract(t *testing.T) {
	adaptertest.Run(t, func(*testing.T) adaptertest.Network {
		return adaptertest.Network{
			Listen: func(addr adapters.Addr) (adapters.Transport, error) {
				return Listen(cmp.Or(string(addr), "127.0.0.1:0"))
			},
		}
	})
}

func Example() {
	main()
	// Output: hello over UDP
}
