// Package wire holds the frames that nodes exchange and the records that they
// store. Both are promises: a field may be added, but never renumbered, retyped
// or reused.
package wire

//go:generate protoc --go_out=. --go_opt=paths=source_relative --go-vtproto_out=. --go-vtproto_opt=paths=source_relative,features=marshal+unmarshal+unmarshal_unsafe+size frame.proto atlas.proto search.proto lease.proto admin.proto record.proto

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
