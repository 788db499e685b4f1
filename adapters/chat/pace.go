package chat

import (
	"context"
	"maps"
	"sync"

	"golang.org/x/time/rate"

	"github.com/bulkhead/bulkhead/adapters/chat/internal/service"
)

// maxPacedRooms is the number of rooms past which the idle ones are forgotten.
const maxPacedRooms = 256

// pacer keeps sends within a service's limits, in each room and overall.
type pacer struct {
	overall *rate.Limiter
	inRoom  func(room string) service.Pace // nil if rooms have no limit of their own

	mu    sync.Mutex
	rooms map[string]*rate.Limiter
}

func newPacer(kind service.Kind, sendsPerSecond float64) *pacer {
	if sendsPerSecond > 0 {
		return &pacer{overall: rate.NewLimiter(rate.Limit(sendsPerSecond), 1)}
	}
	return &pacer{overall: kind.Pace.Limiter(), inRoom: kind.RoomPace, rooms: map[string]*rate.Limiter{}}
}

func (p *pacer) wait(ctx context.Context, room string) error {
	if p.inRoom != nil {
		if err := p.limiter(room).Wait(ctx); err != nil {
			return err
		}
	}
	return p.overall.Wait(ctx)
}

func (p *pacer) limiter(room string) *rate.Limiter {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.rooms[room] == nil {
		if len(p.rooms) >= maxPacedRooms {
			maps.DeleteFunc(p.rooms, func(_ string, l *rate.Limiter) bool { return l.Tokens() >= float64(l.Burst()) })
		}
		p.rooms[room] = p.inRoom(room).Limiter()
	}
	return p.rooms[room]
}
