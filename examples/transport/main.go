// Transport is a whole custom transport, over UDP. It is in udp.go, and
// udp_test.go puts it through the suite that every transport must pass.
package main

import (
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/gohard/go-hard/adapters"
)

func main() {
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

// run plays the part of a node, which would get the transport in hard.Config.
func run() error {
	heard := make(chan []byte, 1)
	var ends [2]adapters.Transport
	for i := range ends {
		udp, err := Listen("127.0.0.1:0")
		if err != nil {
			return err
		}
		defer udp.Close()
		if err := udp.Start(adapters.Node{Receive: func(_ adapters.Sender, frame []byte) { heard <- frame }}); err != nil {
			return err
		}
		ends[i] = udp
	}
	if err := ends[0].Send(ends[1].Addr(), []byte("hello over UDP")); err != nil {
		return err
	}
	select {
	case frame := <-heard:
		fmt.Printf("%s\n", frame)
		return nil
	case <-time.After(10 * time.Second):
		return errors.New("the frame was lost")
	}
}
