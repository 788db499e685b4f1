package agent

import (
	"context"

	"github.com/bulkhead/bulkhead/internal/lessons"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// pageBytes is roughly how much of a listing goes into one reply.
const pageBytes = 8 << 20

func lessonsOf(stored []lessons.Lesson) []wire.Lesson {
	sent := make([]wire.Lesson, len(stored))
	for at, lesson := range stored {
		sent[at] = wire.Lesson{
			ID: lesson.ID, Text: lesson.Text.Raw(), At: lesson.At, Audience: lesson.Audience,
			State: string(lesson.State), RetiredBy: lesson.RetiredBy, Senders: lesson.Senders, Sources: lesson.Sources,
		}
	}
	return sent
}

func forgotOf(stored lessons.Forgot) wire.Forgot {
	return wire.Forgot{Retracted: lessonsOf(stored.Retracted), Restored: lessonsOf(stored.Restored), Reverted: stored.Reverted}
}

func (r *runtime) listLessons(_ context.Context, offset int) (wire.Page, error) {
	const perSource = 200
	all, err := r.knowledge.List()
	page, size := all[min(max(offset, 0), len(all)):], 0
	for at, lesson := range page {
		if size > pageBytes {
			return wire.Page{Lessons: lessonsOf(page[:at]), More: true}, nil
		}
		size += len(lesson.Text.Raw()) + perSource*(1+len(lesson.Sources))
	}
	return wire.Page{Lessons: lessonsOf(page)}, err
}

func (r *runtime) searchLessons(_ context.Context, query wire.Query) ([]wire.Lesson, error) {
	// A refused file counts as empty, which here must not pass for "no match".
	for _, fault := range r.knowledge.Faults() {
		if fault.File == "knowledge.jsonl" && !fault.Fragment {
			return nil, fault
		}
	}
	return lessonsOf(r.knowledge.Search(query.Text, query.Limit)), nil
}

func (r *runtime) why(_ context.Context, id string) ([]wire.Lesson, error) {
	chain, err := r.knowledge.Why(id)
	return lessonsOf(chain), err
}

func (r *runtime) heldLessons(context.Context, wire.None) ([]wire.Held, error) {
	stored, err := r.knowledge.Held()
	held := make([]wire.Held, len(stored))
	for at, candidate := range stored {
		held[at] = wire.Held{Text: candidate.Text.Raw(), Rule: candidate.Rule, Source: candidate.Source}
	}
	return held, err
}

func (r *runtime) importLessons(_ context.Context, file wire.Notes) (lessons.Imported, error) {
	for at, note := range file.Notes {
		file.Notes[at].Text = r.secrets.mask(note.Text)
	}
	return r.knowledge.Import(file.File, file.Notes)
}

func (r *runtime) versions(_ context.Context, document lessons.Document) ([]wire.DocumentVersion, error) {
	stored, err := r.knowledge.Versions(document)
	versions := make([]wire.DocumentVersion, len(stored))
	for at, version := range stored {
		versions[at] = wire.DocumentVersion{
			Number: version.Number, Text: version.Text.Raw(), At: version.At, Origin: version.Origin,
			Senders: version.Source.Senders, Current: version.Current, Retracted: version.Retracted,
		}
	}
	return versions, err
}

func (r *runtime) rollback(_ context.Context, to wire.Rewind) (wire.None, error) {
	return wire.None{}, r.knowledge.Rollback(to.Document, to.Number)
}

func (r *runtime) retract(_ context.Context, retraction wire.Retraction) (wire.Forgot, error) {
	stored, err := r.knowledge.Retract(retraction.ID, retraction.DryRun)
	return forgotOf(stored), err
}
