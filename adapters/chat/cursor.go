package chat

import (
	"encoding/json"
	"fmt"
	"time"
)

const cursorVersion = 1

// cursor is how far one service has been read. For any other it counts as empty.
type cursor struct {
	Version int             `json:"version"`
	Service string          `json:"service"`
	Since   time.Time       `json:"since"`           // the first start
	State   json.RawMessage `json:"state,omitempty"` // belongs to the service
}

func parseCursor(text string) (cursor, error) {
	var c cursor
	if text == "" {
		return c, nil
	}
	if err := json.Unmarshal([]byte(text), &c); err != nil {
		return c, fmt.Errorf("the stored position is not a chat's; give this agent a new name: %w", err)
	}
	if c.Version > cursorVersion {
		return c, fmt.Errorf("the stored position has version %d and this agent-chat reads up to %d; upgrade it", c.Version, cursorVersion)
	}
	return c, nil
}

func (c cursor) encode() (string, error) {
	c.Version = cursorVersion
	text, err := json.Marshal(c)
	return string(text), err
}
