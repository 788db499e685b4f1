package journal

import (
	"encoding/json"
	"slices"
)

// Recent is a map that forgets its oldest keys.
type Recent[V any] struct {
	keys   []string
	values map[string]V
}

// Get returns the value for key.
func (r *Recent[V]) Get(key string) (V, bool) {
	value, found := r.values[key]
	return value, found
}

// put stores a value, keeping at most limit keys. A known key keeps its age.
func (r *Recent[V]) put(key string, value V, limit int) {
	if r.values == nil {
		r.values = map[string]V{}
	}
	if _, known := r.values[key]; !known {
		r.keys = append(r.keys, key)
	}
	r.values[key] = value
	for len(r.keys) > limit {
		delete(r.values, r.keys[0])
		r.keys = r.keys[1:]
	}
}

func (r *Recent[V]) remove(key string) {
	if at := slices.Index(r.keys, key); at >= 0 {
		r.keys = slices.Delete(r.keys, at, at+1)
		delete(r.values, key)
	}
}

// columns is how a Recent is stored, oldest first.
type columns[V any] struct {
	Keys   []string `json:"keys"`
	Values []V      `json:"values"`
}

// MarshalJSON keeps the order of the keys.
func (r *Recent[V]) MarshalJSON() ([]byte, error) {
	stored := columns[V]{Keys: make([]string, len(r.keys)), Values: make([]V, len(r.keys))}
	for at, key := range r.keys {
		stored.Keys[at], stored.Values[at] = key, r.values[key]
	}
	return json.Marshal(stored)
}

// UnmarshalJSON is the inverse of MarshalJSON.
func (r *Recent[V]) UnmarshalJSON(data []byte) error {
	var stored columns[V]
	if err := json.Unmarshal(data, &stored); err != nil {
		return err
	}
	r.keys = stored.Keys[:min(len(stored.Keys), len(stored.Values))]
	r.values = make(map[string]V, len(r.keys))
	for at, key := range r.keys {
		r.values[key] = stored.Values[at]
	}
	return nil
}
