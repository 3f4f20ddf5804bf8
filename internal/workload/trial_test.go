package workload_test

import (
	"context"
	"errors"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tidings-mq/tidings/internal/workload"
)

// A relay is a broker and its client in one: it hands each message straight to the
// consumers, through a fault that may tamper with the first.
type relay struct {
	job   *workload.Job
	fault func(inbox *workload.Inbox, source int, body []byte)

	mutex   sync.Mutex
	inboxes map[int]*workload.Inbox
}

func (r *relay) Batch() int                  { return 10 }
func (r *relay) Close(context.Context) error { return nil }

func (r *relay) Producer(context.Context, *workload.Job) (workload.Producer, error) { return r, nil }

func (r *relay) Consumer(_ context.Context, job *workload.Job, connection int, in *workload.Inbox) (func() error, error) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	for _, source := range job.Connections[connection] {
		r.inboxes[source] = in
	}
	return func() error { return nil }, nil
}

func (r *relay) Send(_ context.Context, first int64, bodies [][]byte) error {
	for i, body := range bodies {
		number := first + int64(i)
		for copied := range r.job.Copies() {
			source := (int(number) + copied) % r.job.Width
			if number == 0 && copied == 0 && r.fault != nil {
				r.fault(r.inboxes[source], source, body)
			} else {
				r.inboxes[source].Receive(source, body)
			}
		}
	}
	return nil
}

func attach(t *testing.T, w workload.Workload, fault func(*workload.Inbox, int, []byte)) (*workload.Trial, workload.Driver) {
	t.Helper()
	job := workload.Plan(w, workload.Naming{Prefix: "test"})
	driver := workload.Local(&relay{job: job, fault: fault, inboxes: map[int]*workload.Inbox{}})
	trial := workload.NewTrial(job)
	require.NoError(t, trial.Attach(t.Context(), driver))
	return trial, driver
}

func find(t *testing.T, name string) workload.Workload {
	t.Helper()
	w, found := workload.Find(name)
	require.True(t, found)
	return w
}

func TestAFaithfulBrokerPassesEveryPhase(t *testing.T) {
	trial, driver := attach(t, find(t, "fanout"), nil)
	for range 2 {
		result, err := trial.Flow(t.Context(), driver, time.Millisecond)
		require.NoError(t, err)
		require.Positive(t, result.Messages)
		require.Equal(t, 4*result.Messages, result.Deliveries)
	}
	require.NoError(t, trial.Close())
}

func TestABacklogIsExactlyItsSize(t *testing.T) {
	w := find(t, "backlog")
	w.Backlog = 1234
	trial, driver := attach(t, w, nil)
	filled, err := trial.Fill(t.Context(), driver)
	require.NoError(t, err)
	drained, err := trial.Drain(t.Context(), driver)
	require.NoError(t, err)
	require.EqualValues(t, 1234, filled.Messages)
	require.EqualValues(t, 1234, drained.Deliveries)
}

func TestABusyBacklogDrainsTwiceItsSize(t *testing.T) {
	w := find(t, "backlog-busy")
	w.Backlog = 1234
	trial, driver := attach(t, w, nil)
	_, err := trial.Fill(t.Context(), driver)
	require.NoError(t, err)
	drained, err := trial.Drain(t.Context(), driver)
	require.NoError(t, err)
	require.EqualValues(t, 2*1234, drained.Deliveries)
}

func TestAnEarlyDeliveryFailsTheTrial(t *testing.T) {
	w := find(t, "delays")
	w.DelayMilliseconds = int(time.Hour.Milliseconds())
	trial, driver := attach(t, w, nil)
	_, err := trial.Flow(t.Context(), driver, time.Millisecond)
	require.ErrorIs(t, err, workload.ErrStray)
}

func TestOneBadDeliveryFailsTheTrial(t *testing.T) {
	broken := errors.New("connection broke")
	for name, c := range map[string]struct {
		workload string
		fault    func(in *workload.Inbox, source int, body []byte)
		want     error
	}{
		"doubled": {"pipeline", func(in *workload.Inbox, source int, body []byte) {
			in.Receive(source, body)
			in.Receive(source, body)
		}, workload.ErrDuplicated},
		"given to the wrong group": {"fanout", func(in *workload.Inbox, source int, body []byte) {
			in.Receive(source+1, body)
		}, workload.ErrDuplicated},
		"past a selector": {"selectors", func(in *workload.Inbox, source int, body []byte) {
			in.Receive(source+1, body)
		}, workload.ErrStray},
		"altered": {"pipeline", func(in *workload.Inbox, source int, body []byte) {
			in.Receive(source, append(slices.Clone(body[:len(body)-1]), 0xff))
		}, workload.ErrStray},
		"cut short": {"pipeline", func(in *workload.Inbox, source int, body []byte) {
			in.Receive(source, body[:3])
		}, workload.ErrStray},
		"consumer failed": {"pipeline", func(in *workload.Inbox, _ int, _ []byte) { in.Fail(broken) }, broken},
	} {
		t.Run(name, func(t *testing.T) {
			trial, driver := attach(t, find(t, c.workload), c.fault)
			_, err := trial.Flow(t.Context(), driver, time.Millisecond)
			require.ErrorIs(t, err, c.want)
		})
	}
}

func TestOneLostCopyFailsTheTrial(t *testing.T) {
	w := find(t, "fanout")
	w.Backlog = 100
	trial, driver := attach(t, w, func(*workload.Inbox, int, []byte) {})
	_, err := trial.Fill(t.Context(), driver)
	require.NoError(t, err)
	trial.Patience = 50 * time.Millisecond
	_, err = trial.Drain(t.Context(), driver)
	require.ErrorIs(t, err, workload.ErrLost)
}

func TestADuplicateAfterTheLastDeliveryFailsTheTrial(t *testing.T) {
	var again func()
	trial, driver := attach(t, find(t, "sync1"), func(in *workload.Inbox, source int, body []byte) {
		kept := slices.Clone(body)
		again = func() { in.Receive(source, kept) }
		again()
	})
	_, err := trial.Flow(t.Context(), driver, time.Millisecond)
	require.NoError(t, err)
	again()
	require.ErrorIs(t, trial.Close(), workload.ErrDuplicated)
}
