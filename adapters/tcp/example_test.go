package tcp_test

import (
	"fmt"
	"log"

	"github.com/gohard/go-hard/adapters"
	"github.com/gohard/go-hard/adapters/tcp"
)

// A client needs no address: it is answered over the connection that it opened.
func Example() {
	server, err := tcp.Listen("127.0.0.1:0", tcp.Config{})
	if err != nil {
		log.Fatal(err)
	}
	defer server.Close()
	client, err := tcp.Dial(tcp.Config{})
	if err != nil {
		log.Fatal(err)
	}
	defer client.Close()

	// hard.Open does this part for the transport that it is given.
	askers, answers := make(chan adapters.Addr, 1), make(chan []byte, 1)
	_ = server.Start(adapters.Node{Role: adapters.Member, Receive: func(from adapters.Sender, _ []byte) { askers <- from.Addr }})
	_ = client.Start(adapters.Node{Role: adapters.Client, Receive: func(_ adapters.Sender, frame []byte) { answers <- frame }})

	_ = client.Send(server.Addr(), []byte("ping"))
	_ = server.Send(<-askers, []byte("pong"))
	fmt.Printf("%s\n", <-answers)
	// Output: pong
}
