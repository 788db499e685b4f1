package launch

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// MaxBinary is the size limit of an agent's binary, which is held in memory.
const MaxBinary = 512 << 20

// Binary is a private copy of an agent's binary. Load each one once: all the agents
// started from one Binary share its memory.
type Binary struct {
	Path   string // where it was copied from
	SHA256 string // of the copy, in hexadecimal

	file    *os.File
	dynamic bool
}

// Load copies the file at path and hashes the copy, so a later change to the file
// changes nothing that runs. If sum is not empty, the hash must match it.
func Load(path, sum string) (*Binary, error) {
	source, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0) // a FIFO must not hang the open
	if err != nil {
		return nil, fmt.Errorf("read the agent's binary: %w", err)
	}
	defer source.Close()
	if info, err := source.Stat(); err != nil || !info.Mode().IsRegular() || info.Size() > MaxBinary {
		return nil, fmt.Errorf("%s is not a regular file of at most %d MiB; name the agent's binary itself", path, MaxBinary>>20)
	}
	b := &Binary{Path: path}
	if b.file, err = sealedCopy(b.name(), io.LimitReader(source, MaxBinary)); err != nil {
		return nil, fmt.Errorf("copy %s: %w", path, err)
	}
	if err := b.check(sum); err != nil {
		b.Close()
		return nil, err
	}
	return b, nil
}

func (b *Binary) check(sum string) error {
	hash := sha256.New()
	if _, err := io.Copy(hash, io.NewSectionReader(b, 0, MaxBinary)); err != nil {
		return fmt.Errorf("hash %s: %w", b.Path, err)
	}
	b.SHA256 = hex.EncodeToString(hash.Sum(nil))
	if sum != "" && !strings.EqualFold(sum, b.SHA256) {
		return fmt.Errorf("%s has sha256 %s, not %s; if you meant to change the binary, put the new value in the fleet file", b.Path, b.SHA256, sum)
	}
	if err := b.inspect(); err != nil {
		return fmt.Errorf("%s cannot run as an agent: %w", b.Path, err)
	}
	return nil
}

func (b *Binary) name() string { return filepath.Base(b.Path) }

// ReadAt reads the copy.
func (b *Binary) ReadAt(p []byte, offset int64) (int, error) { return b.file.ReadAt(p, offset) }

// Close releases the copy. Processes that were started from it carry on.
func (b *Binary) Close() error { return discard(b.file) }
