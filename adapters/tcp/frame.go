package tcp

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/cespare/xxhash/v2"
	"github.com/klauspost/compress/s2"
)

// On the wire a frame is its length, a checksum and its bytes. The checksum is
// there because TCP's own lets about one corrupt segment in 65,536 through.
const (
	maxFrame     = 1 << 20
	frameHeader  = 8
	compressed   = 1 << 31 // in the length: the bytes are an S2 block
	compressFrom = 8 << 10
)

var errBadFrame = errors.New("the peer sent something that is not a frame")

func frameSum(length uint32, body []byte) uint32 { return uint32(xxhash.Sum64(body)) ^ length }

func appendFrame(b, frame []byte) []byte {
	length, body := uint32(len(frame)), frame
	if len(frame) >= compressFrom {
		b = slices.Grow(b, frameHeader+s2.MaxEncodedLen(len(frame)))
		// It is packed in place, so the append below moves nothing.
		if packed := s2.Encode(b[len(b)+frameHeader:cap(b)], frame); len(packed) < len(frame)-len(frame)/8 {
			length, body = compressed|uint32(len(packed)), packed
		}
	}
	b = binary.BigEndian.AppendUint32(b, length)
	b = binary.BigEndian.AppendUint32(b, frameSum(length, body))
	return append(b, body...)
}

// frameBuffered reports whether readFrame can return without reading more.
func frameBuffered(r *bufio.Reader) bool {
	if r.Buffered() < frameHeader {
		return false
	}
	header, _ := r.Peek(frameHeader)
	return int(binary.BigEndian.Uint32(header)&^compressed) <= r.Buffered()-frameHeader
}

func readFrame(r *bufio.Reader) ([]byte, error) {
	header, err := r.Peek(frameHeader)
	if err != nil {
		return nil, cutShort(err)
	}
	length, sum := binary.BigEndian.Uint32(header), binary.BigEndian.Uint32(header[4:])
	_, _ = r.Discard(frameHeader)
	size := length &^ compressed
	if size > maxFrame {
		return nil, fmt.Errorf("%w: it has %d bytes, and the limit is %d", errBadFrame, size, maxFrame)
	}
	body := make([]byte, size)
	if _, err := io.ReadFull(r, body); err != nil {
		return nil, cutShort(err)
	}
	if frameSum(length, body) != sum {
		return nil, fmt.Errorf("%w: its checksum is wrong", errBadFrame)
	}
	if length&compressed == 0 {
		return body, nil
	}
	if size, err := s2.DecodedLen(body); err == nil && size > maxFrame {
		return nil, fmt.Errorf("%w: it unpacks to %d bytes, and the limit is %d", errBadFrame, size, maxFrame)
	}
	if body, err = s2.Decode(nil, body); err != nil {
		return nil, fmt.Errorf("%w: %w", errBadFrame, err)
	}
	return body, nil
}

func cutShort(err error) error {
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	return fmt.Errorf("in the middle of a frame: %w", err)
}
