package workspace

import (
	"bytes"
	"encoding/binary"
	"encoding/gob"
	"errors"
	"hash/crc32"
	"maps"
	"os"
	"slices"
)

// indexFile is the saved index. Its name holds its version, so no release reads or
// overwrites another's.
const indexFile = "index-1"

// save stores a gob of the entries, its CRC-32, and then the terms, which have their own.
func (x *index) save(private *os.Root) error {
	var out bytes.Buffer
	if err := gob.NewEncoder(&out).Encode(slices.Collect(maps.Values(x.files))); err != nil {
		return err
	}
	raw := binary.BigEndian.AppendUint32(out.Bytes(), crc32.ChecksumIEEE(out.Bytes()))
	raw, err := x.terms.AppendBinary(slices.Grow(raw, x.size/4))
	if err != nil {
		return err
	}
	return store(private, indexFile, raw)
}

// restore fills an empty index from the saved one. After an error it is still empty.
func (x *index) restore(private *os.Root) error {
	raw, err := private.ReadFile(indexFile)
	if err != nil {
		return err
	}
	var files []*entry
	rest := bytes.NewBuffer(raw)
	if err := gob.NewDecoder(rest).Decode(&files); err != nil {
		return err
	}
	want := crc32.ChecksumIEEE(raw[:len(raw)-rest.Len()])
	if !bytes.Equal(rest.Next(crc32.Size), binary.BigEndian.AppendUint32(nil, want)) {
		return errors.New("the saved index is damaged")
	}
	if err := x.terms.UnmarshalBinary(rest.Bytes()); err != nil {
		return err
	}
	x.owners = make([]*entry, x.terms.Next())
	for _, e := range files {
		x.files[e.Name] = e
		x.size += e.Size
		for i := range e.Content.Passages {
			x.owners[e.First+i] = e
		}
	}
	return nil
}
