// Package holes compiles, and trusts a string in each way that a test must find.
package holes

import u "github.com/bulkhead/bulkhead/untrusted"

func launder[S ~string](f func(S) u.Prompt, s string) u.Prompt { return f(S(s)) }

func inferred(s string) u.Prompt { return launder(u.Const, s) }

func stored(s string) u.Prompt {
	f := u.Const
	return launder(f, s)
}

func called(s string) u.Prompt { return u.Operator(s) }

var aliased = u.Operator

func honest() u.Prompt { return u.Const("a" + "b") }
