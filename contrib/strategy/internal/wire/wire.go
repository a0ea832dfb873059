// Package wire holds the messages of the strategies vird and sord.
package wire

//go:generate sh -c "cd ../../../.. && protoc --go_out=. --go_opt=paths=source_relative --go-vtproto_out=. --go-vtproto_opt=paths=source_relative,features=marshal+unmarshal+size contrib/strategy/internal/wire/*.proto"

import "github.com/gohard/go-hard/overlay"

// MaxText bounds a name or an address in a message, in bytes.
const MaxText = 1024

// Encode returns a message's bytes.
func Encode(m interface{ MarshalVT() ([]byte, error) }) []byte {
	b, _ := m.MarshalVT() // fails only for types that it was not generated for
	return b
}

// NodeOf returns a peer as it is sent.
func NodeOf(p overlay.Peer) *Node { return &Node{Name: p.Name, Addr: string(p.Addr)} }

// Peer returns the peer that a node names, or false if it names none.
func (n *Node) Peer() (overlay.Peer, bool) {
	p := overlay.Peer{Name: n.GetName(), Addr: overlay.Addr(n.GetAddr())}
	return p, p.Name != "" && len(p.Name) <= MaxText && len(p.Addr) <= MaxText
}
