package lessons

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
)

// commit appends records to knowledge.jsonl, syncs it, and applies them to l, which
// must be the value that s.log has just given.
func (s *Store) commit(l *ledger, records ...record) error {
	if len(records) == 0 {
		return nil
	}
	var lines bytes.Buffer
	if l.unended && l.fragmentLine == 0 {
		lines.WriteByte('\n')
	}
	encoder := json.NewEncoder(&lines)
	encoder.SetEscapeHTML(false)
	for _, r := range records {
		r.Version = version
		if err := encoder.Encode(r); err != nil {
			return fmt.Errorf("encode a lesson: %w", err)
		}
	}
	var size int64
	if s.log.stamp != nil {
		size = s.log.stamp.Size()
	}
	// Lessons stop short of the limit, so that there is always room to retract them.
	if size += int64(lines.Len()); size > MaxFile || records[0].Retracts == nil && records[0].Forget == nil && size > MaxFile/16*15 {
		return fmt.Errorf("%s is full (%d MiB); delete lines that are no longer needed", logFile, MaxFile>>20)
	}
	// Until this append is known to be the only change, the file must be read again.
	s.log.current = false
	if err := s.extend(l, lines.Bytes()); err != nil {
		return fmt.Errorf("write %s: %w", logFile, err)
	}
	after, err := s.dir.Stat(logFile)
	if err == nil && after.Size() == size && (s.log.stamp == nil || os.SameFile(after, s.log.stamp)) {
		l.apply(records)
		l.unended = false
		s.log.stamp, s.log.current = after, true
	}
	return nil
}

func (s *Store) extend(l *ledger, lines []byte) error {
	if l.utf16 || l.fragmentLine > 0 {
		if err := s.mend(); err != nil {
			return err
		}
	}
	if err := write(s.dir, logFile, os.O_APPEND, lines); err != nil || s.log.stamp != nil {
		return err
	}
	return syncDir(s.dir)
}

// mend makes the file one that lines can be added to: it saves it as UTF-8, and moves a
// half-written last line to a file of its own.
func (s *Store) mend() error {
	data, err := s.dir.ReadFile(logFile)
	if err != nil {
		return err
	}
	text := Decode(data)
	last := bytes.LastIndexByte(text, '\n') + 1
	if fragment := text[last:]; isFragment(fragment) {
		if err := replace(s.dir, "knowledge.fragment-"+digest(string(fragment)), fragment); err != nil {
			return err
		}
		text = text[:last]
	}
	return replace(s.dir, logFile, text)
}
