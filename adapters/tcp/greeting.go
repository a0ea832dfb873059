package tcp

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/gohard/go-hard/adapters"
)

// A greeting is the magic, the wire version, a 16-bit length and its fields.
// That much never changes, and later versions may add fields at the end.
const (
	magic       = "HARD"
	wireVersion = 1
	maxText     = 1 << 10
)

var errStranger = errors.New("the peer does not speak HARD's protocol")

// Each end sends one greeting, the dialler first.
type greeting struct {
	version uint8
	hello   adapters.Hello
	need    adapters.Role // what the sender wants to be taken for
	addr    adapters.Addr
	secret  string // from a dialler only
	denial  string // why the sender turns the other away
}

func (g *greeting) texts() []*string {
	return []*string{&g.hello.Cluster, &g.hello.Schema, &g.hello.Strategy, (*string)(&g.addr), &g.secret, &g.denial}
}

func (g greeting) encode() []byte {
	body := append(binary.BigEndian.AppendUint32(nil, g.hello.Protocol), byte(g.need))
	for _, text := range g.texts() {
		n := min(len(*text), maxText)
		body = append(binary.BigEndian.AppendUint16(body, uint16(n)), (*text)[:n]...)
	}
	return append(binary.BigEndian.AppendUint16(append([]byte(magic), g.version), uint16(len(body))), body...)
}

// readGreeting reads not a byte more than the greeting. Of another version's
// it returns only the version.
func readGreeting(r io.Reader) (g greeting, err error) {
	var header [len(magic) + 3]byte
	if _, err := io.ReadFull(r, header[:]); err != nil {
		return g, fmt.Errorf("waiting for the peer's greeting: %w", err)
	}
	if string(header[:len(magic)]) != magic {
		return g, fmt.Errorf("%w: it began with %q", errStranger, header[:])
	}
	body := make([]byte, binary.BigEndian.Uint16(header[len(magic)+1:]))
	if _, err := io.ReadFull(r, body); err != nil {
		return g, fmt.Errorf("in the middle of the peer's greeting: %w", err)
	}
	if g.version = header[len(magic)]; g.version != wireVersion {
		return g, nil
	}
	malformed := fmt.Errorf("%w: its greeting is malformed", errStranger)
	if len(body) < 5 {
		return g, malformed
	}
	g.hello.Protocol, g.need, body = binary.BigEndian.Uint32(body), adapters.Role(body[4]), body[5:]
	for _, text := range g.texts() {
		if len(body) < 2 {
			return g, malformed
		}
		n := int(binary.BigEndian.Uint16(body))
		if body = body[2:]; n > min(len(body), maxText) {
			return g, malformed
		}
		*text, body = string(body[:n]), body[n:]
	}
	return g, nil
}
