package lessons

import (
	"encoding/json"
	"maps"
	"slices"
)

// set is a set of ids, stored as a sorted array.
type set map[string]bool

func setOf(ids []string) set {
	s := make(set, len(ids))
	for _, id := range ids {
		s[id] = true
	}
	return s
}

func (s set) hasAny(ids []string) bool {
	return slices.ContainsFunc(ids, func(id string) bool { return s[id] })
}

func (s set) sorted() []string {
	ids := slices.AppendSeq(make([]string, 0, len(s)), maps.Keys(s))
	slices.Sort(ids)
	return ids
}

func (s set) MarshalJSON() ([]byte, error) { return json.Marshal(s.sorted()) }

func (s *set) UnmarshalJSON(data []byte) error {
	var ids []string
	err := json.Unmarshal(data, &ids)
	*s = setOf(ids)
	return err
}
