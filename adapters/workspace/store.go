package workspace

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
)

// stateVersion is the "v" of the JSON files in the private folder.
const stateVersion = 1

// store makes a private file appear whole and durable, or not at all.
func store(private *os.Root, name string, data []byte) error {
	if err := makeFolders(private, path.Dir(name), 0o700); err != nil {
		return err
	}
	partial := name + ".partial"
	if err := fill(private, partial, data, 0o600); err != nil {
		return err
	}
	if err := private.Rename(partial, name); err != nil {
		return err
	}
	return syncFolder(private, path.Dir(name))
}

func storeJSON[T any](private *os.Root, name string, state T) error {
	data, err := json.Marshal(state)
	if err != nil {
		return err
	}
	return store(private, name, data)
}

// loadJSON leaves state as it is if there is no such file.
func loadJSON[T any](private *os.Root, name string, state *T) error {
	data, err := private.ReadFile(name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	var head struct{ V int }
	if err = json.Unmarshal(data, &head); head.V > stateVersion {
		return fmt.Errorf("adapter/%s was written by a newer release; upgrade Bulkhead", name)
	}
	if err != nil || head.V != stateVersion || json.Unmarshal(data, state) != nil {
		return fmt.Errorf("adapter/%s is damaged; restore it or remove it", name)
	}
	return nil
}

// fill creates a file afresh and syncs it. After an error there is no such file.
func fill(root *os.Root, name string, data []byte, mode fs.FileMode) error {
	if err := remove(root, name); err != nil {
		return err
	}
	f, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	_, err = f.Write(data)
	if err = errors.Join(err, f.Sync(), f.Close()); err != nil {
		return errors.Join(err, root.Remove(name))
	}
	return nil
}

func remove(root *os.Root, name string) error {
	if err := root.Remove(name); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// makeFolders is a durable MkdirAll.
func makeFolders(root *os.Root, dir string, mode fs.FileMode) error {
	if _, err := root.Lstat(dir); dir == "." || !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := makeFolders(root, path.Dir(dir), mode); err != nil {
		return err
	}
	if err := root.Mkdir(dir, mode); err != nil {
		return err
	}
	return syncFolder(root, path.Dir(dir))
}

func syncFolder(root *os.Root, dir string) error {
	d, err := root.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(d.Sync(), d.Close())
}
