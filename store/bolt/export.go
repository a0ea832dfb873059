package bolt

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/zstd"

	"github.com/gohard/go-hard/store"
)

// An export is one zstd stream: the magic, the format, the number of records,
// and then each record's key and sealed value, in order, each after its length.
const (
	exportMagic  = "HARD store export\n"
	exportWindow = 8 << 20

	maxImport      = 4 << 30 // bytes of records, uncompressed
	importOverhead = 128     // bytes that a record is charged besides its own
)

// ErrBadExport is matched by Import's error when its input is not a whole export.
var ErrBadExport = errors.New("not an intact export of a store")

func writeExport(w io.Writer, records []store.Record) error {
	z, err := zstd.NewWriter(w, zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(exportWindow))
	if err != nil {
		return err
	}
	b := binary.AppendUvarint([]byte(exportMagic), currentFormat)
	_, err = z.Write(binary.AppendUvarint(b, uint64(len(records))))
	for i := 0; i < len(records) && err == nil; i++ {
		key := recordKey(records[i])
		b = appendText(appendText(b[:0], string(key)), string(seal(key, records[i].Value)))
		_, err = z.Write(b)
	}
	if closeErr := z.Close(); err == nil {
		err = closeErr
	}
	if err != nil {
		return fmt.Errorf("writing the export: %w", err)
	}
	return nil
}

func readExport(r io.Reader, limit int64) ([]store.Record, error) {
	z, err := zstd.NewReader(r, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(exportWindow))
	if err != nil {
		return nil, err
	}
	defer z.Close()
	records, err := readRecords(bufio.NewReader(z), limit)
	if err != nil && !errors.Is(err, store.ErrNewer) {
		return nil, fmt.Errorf("%w: %w", ErrBadExport, err)
	}
	return records, err
}

func readRecords(r *bufio.Reader, limit int64) ([]store.Record, error) {
	magic := make([]byte, len(exportMagic))
	if _, err := io.ReadFull(r, magic); err != nil {
		return nil, fmt.Errorf("expected the bytes that `hard db export` wrote, unchanged: %w", err)
	} else if string(magic) != exportMagic {
		return nil, errors.New("it is a compressed file of another kind")
	}
	if format, err := binary.ReadUvarint(r); err == nil && format > currentFormat {
		return nil, newer(format)
	}
	count, err := binary.ReadUvarint(r)
	if err != nil {
		return nil, fmt.Errorf("its header is cut short: %w", err)
	}
	var records []store.Record
	var last []byte
	var size int64
	for i := range count {
		key, err := readField(r, store.MaxTable+1+store.MaxKey)
		var sealed []byte
		if err == nil {
			sealed, err = readField(r, sumSize+store.MaxValue)
		}
		if err != nil {
			return nil, fmt.Errorf("record %d of %d: %w", i+1, count, err)
		}
		record, ok := decodeRecord(key, sealed)
		if !ok || bytes.Compare(last, key) >= 0 {
			return nil, fmt.Errorf("record %d of %d is damaged", i+1, count)
		}
		if size += int64(importOverhead + len(key) + len(sealed)); size > limit {
			return nil, fmt.Errorf("it holds more than the limit of %d bytes", limit)
		}
		records, last = append(records, record), key
	}
	// Reading to the end is what makes zstd verify its own checksum.
	if _, err := r.ReadByte(); err == nil {
		return nil, errors.New("something follows its last record")
	} else if !errors.Is(err, io.EOF) {
		return nil, err
	}
	return records, nil
}

func readField(r *bufio.Reader, limit uint64) ([]byte, error) {
	n, err := binary.ReadUvarint(r)
	if err != nil {
		return nil, err
	}
	if n > limit {
		return nil, fmt.Errorf("a length of %d bytes is past the limit of %d", n, limit)
	}
	b := make([]byte, n)
	_, err = io.ReadFull(r, b)
	return b, err
}
