package bus

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func ids(numbers ...int) (messages []id) {
	for _, number := range numbers {
		messages = append(messages, id{"p", number})
	}
	return messages
}

func TestTheCheckerFindsEachBreachAndNoOther(t *testing.T) {
	sent := func(o outcome, numbers ...int) send { return send{messages: ids(numbers...), outcome: o} }
	took := func(o outcome, numbers ...int) take { return take{ids(numbers...), o} }
	for name, c := range map[string]struct {
		sends []send
		takes []take
		want  error
	}{
		"faithful":                    {[]send{sent(confirmed, 1, 2), sent(aborted, 3)}, []take{took(confirmed, 1), took(confirmed, 2)}, nil},
		"again after a rollback":      {[]send{sent(confirmed, 1, 2)}, []take{took(aborted, 1, 2), took(confirmed, 1, 2)}, nil},
		"again after a doubt":         {[]send{sent(confirmed, 1)}, []take{took(unknown, 1), took(confirmed, 1)}, nil},
		"gone after a doubt":          {[]send{sent(confirmed, 1)}, []take{took(unknown, 1)}, nil},
		"doubtful sends, either way":  {[]send{sent(unknown, 1), sent(unknown, 2)}, []take{took(confirmed, 2)}, nil},
		"never delivered":             {[]send{sent(confirmed, 1, 2)}, []take{took(confirmed, 2)}, errLost},
		"gone after a rollback":       {[]send{sent(confirmed, 1)}, []take{took(aborted, 1)}, errLost},
		"half a transaction":          {[]send{sent(unknown, 1, 2)}, []take{took(confirmed, 1)}, errLost},
		"committed twice":             {[]send{sent(confirmed, 1)}, []take{took(confirmed, 1), took(confirmed, 1)}, errDoubled},
		"twice in one commit":         {[]send{sent(confirmed, 1)}, []take{took(confirmed, 1, 1)}, errDoubled},
		"merely seen after a commit":  {[]send{sent(confirmed, 1)}, []take{took(confirmed, 1), took(aborted, 1)}, errDoubled},
		"aborted, and merely seen":    {[]send{sent(aborted, 1)}, []take{took(aborted, 1)}, errAborted},
		"from nowhere":                {nil, []take{took(confirmed, 1)}, errInvented},
		"overtaken by a later number": {[]send{sent(confirmed, 1, 2)}, []take{took(confirmed, 2), took(confirmed, 1)}, errOrder},
	} {
		t.Run(name, func(t *testing.T) {
			requireOnly(t, c.want, history{sends: c.sends, takes: map[string][]take{"a": c.takes}})
		})
	}
}

func TestTheCheckerOwesEveryReaderWhatOneSaw(t *testing.T) {
	requireOnly(t, errLost, history{
		sends: []send{{messages: ids(1), outcome: unknown}},
		takes: map[string][]take{"a": {{ids(1), confirmed}}, "b": nil},
	})
}

func TestTheCheckerBlamesOnlyAConfirmationWithinAnIsolation(t *testing.T) {
	at := func(second int64) time.Time { return time.Unix(second, 0) }
	sent := func(o outcome, node string, began, ended int64) history {
		return history{sends: []send{{ids(1), o, node, at(began), at(ended)}}, isolations: []isolation{{"n1", at(10), at(20)}}}
	}
	requireOnly(t, errMinority, sent(confirmed, "n1", 11, 19))
	requireOnly(t, nil, sent(confirmed, "n1", 9, 11))
	requireOnly(t, nil, sent(confirmed, "n1", 11, 21))
	requireOnly(t, nil, sent(confirmed, "n2", 11, 19))
	requireOnly(t, nil, sent(unknown, "n1", 11, 19))
}

func requireOnly(t *testing.T, want error, h history) {
	t.Helper()
	breaches := h.check()
	if want == nil {
		require.Empty(t, breaches)
		return
	}
	require.Len(t, breaches, 1)
	require.ErrorIs(t, breaches[0], want)
}
