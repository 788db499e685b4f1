package lexical

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"math"
)

// header names the encoding. Its number goes up with any change to the layout or to
// the terms that a text gives.
const header = "lexical 1\n"

var errEncoding = errors.New("the index is damaged or from another release; build it again")

// AppendBinary appends the index to b, with a version and a checksum.
func (x *Index) AppendBinary(b []byte) ([]byte, error) {
	start := len(b)
	b = binary.AppendUvarint(append(b, header...), uint64(len(x.lengths)))
	for _, length := range x.lengths {
		b = binary.AppendUvarint(b, uint64(length-removed))
	}
	b = binary.AppendUvarint(b, uint64(x.stale))
	for term, at := range x.terms {
		data := x.lists[at].data
		b = append(binary.AppendUvarint(b, uint64(len(term))), term...)
		b = append(binary.AppendUvarint(b, uint64(len(data))), data...)
	}
	return binary.BigEndian.AppendUint32(b, crc32.ChecksumIEEE(b[start:])), nil
}

// UnmarshalBinary replaces the index with one that [Index.AppendBinary] wrote. After
// an error the index is unchanged.
func (x *Index) UnmarshalBinary(b []byte) error {
	end := len(b) - crc32.Size
	if end < len(header) || !bytes.HasPrefix(b, []byte(header)) ||
		binary.BigEndian.Uint32(b[end:]) != crc32.ChecksumIEEE(b[:end]) {
		return errEncoding
	}
	d := decoder{rest: b[len(header):end]}
	read := Index{OnTerm: x.OnTerm, terms: map[string]int32{}, lengths: make([]int32, d.number(end))}
	for doc := range read.lengths {
		length := int32(d.number(math.MaxInt32)) + removed
		if read.lengths[doc] = length; length != removed {
			read.live++
			read.total += int64(length)
		}
	}
	read.stale = d.number(len(read.lengths))
	for len(d.rest) > 0 && !d.failed {
		read.terms[string(d.field())] = int32(len(read.lists))
		l := list{data: bytes.Clone(d.field())}
		for doc := range postings(l.data) {
			d.failed = d.failed || doc < l.last || int(doc) >= len(read.lengths)
			l.last = doc
		}
		read.lists = append(read.lists, l)
	}
	if d.failed {
		return errEncoding
	}
	*x = read
	return nil
}

type decoder struct {
	rest   []byte
	failed bool
}

func (d *decoder) number(most int) int {
	n, size := binary.Uvarint(d.rest)
	if size <= 0 || n > uint64(most) {
		d.failed = true
		return 0
	}
	d.rest = d.rest[size:]
	return int(n)
}

func (d *decoder) field() []byte {
	n := d.number(len(d.rest))
	if n > len(d.rest) {
		d.failed = true
		return nil
	}
	field := d.rest[:n]
	d.rest = d.rest[n:]
	return field
}
