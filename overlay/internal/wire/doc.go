// Package wire holds the frames that nodes exchange and the records that they
// store. Both are promises: a field may be added, but never renumbered, retyped
// or reused.
//
// Within one overlay.Protocol, an older node meets an addition so:
//
//   - It ignores a field that it does not know, so none may restrict what a frame allows.
//   - It answers a call whose body, verb, mode, manner or tree it does not know with an
//     error in a Done, and drops any other such frame. See understood, in package overlay.
//   - It takes a Status that it does not know for incomplete, and a Done's Cause for none.
//   - It passes on no unknown field of a client's Terms, and drops a Relay with an unknown role.
//   - It makes a hash of its Accord, which must equal its neighbours', so Accord cannot grow.
//
// Every enum is numbered from zero, with no gaps.
package wire

//go:generate sh -c "cd ../../.. && protoc --go_out=. --go_opt=paths=source_relative --go-vtproto_out=. --go-vtproto_opt=paths=source_relative,features=marshal+unmarshal+unmarshal_unsafe+size overlay/internal/wire/*.proto"

// A Message is any of the generated types.
type Message interface {
	MarshalVT() ([]byte, error)
}

// Encode returns a message's bytes, which are never nil.
func Encode(m Message) []byte {
	// The generated encoders fail only on message types that they do not know.
	b, _ := m.MarshalVT()
	if b == nil {
		return []byte{}
	}
	return b
}
