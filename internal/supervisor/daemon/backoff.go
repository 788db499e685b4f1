package daemon

import (
	"math"
	"time"
)

// Each failure doubles the delay before a restart, and is half forgotten after halfLife.
const (
	firstDelay   = 100 * time.Millisecond
	longestDelay = time.Minute
	halfLife     = 5 * time.Minute
)

// backoff is a count of failures that decays. Its zero value has seen none.
type backoff struct {
	score float64
	at    time.Time
}

// next records a failure and returns how long to wait.
func (b *backoff) next(now time.Time) time.Duration {
	doublings := b.score * math.Exp2(-float64(now.Sub(b.at))/float64(halfLife))
	b.score, b.at = doublings+1, now
	return time.Duration(min(float64(firstDelay)*math.Exp2(doublings), float64(longestDelay)))
}
