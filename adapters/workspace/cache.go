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

// savedIndex is stored as a gob, followed by its CRC-32.
type savedIndex struct {
	Files []*entry
	Terms []byte
}

func (x *index) save(private *os.Root) error {
	terms, err := x.terms.AppendBinary(nil)
	if err != nil {
		return err
	}
	var out bytes.Buffer
	if err := gob.NewEncoder(&out).Encode(savedIndex{Files: slices.Collect(maps.Values(x.files)), Terms: terms}); err != nil {
		return err
	}
	return store(private, indexFile, binary.BigEndian.AppendUint32(out.Bytes(), crc32.ChecksumIEEE(out.Bytes())))
}

// restore fills an empty index from the saved one. After an error it is still empty.
func (x *index) restore(private *os.Root) error {
	raw, err := private.ReadFile(indexFile)
	if err != nil {
		return err
	}
	end := len(raw) - crc32.Size
	if end < 0 || binary.BigEndian.Uint32(raw[end:]) != crc32.ChecksumIEEE(raw[:end]) {
		return errors.New("the saved index is damaged")
	}
	var saved savedIndex
	if err := gob.NewDecoder(bytes.NewReader(raw[:end])).Decode(&saved); err != nil {
		return err
	}
	if err := x.terms.UnmarshalBinary(saved.Terms); err != nil {
		return err
	}
	x.owners = make([]*entry, x.terms.Next())
	for _, e := range saved.Files {
		x.files[e.Name] = e
		x.size += e.Size
		for i := range e.Content.Passages {
			x.owners[e.First+i] = e
		}
	}
	return nil
}
