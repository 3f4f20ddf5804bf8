package journaltest_test

import (
	"testing"

	"github.com/tidings-mq/tidings/internal/journal/journaltest"
)

func TestStreamKeepsTheContract(t *testing.T) {
	journaltest.Run(t, func(*testing.T) journaltest.Opener { return new(journaltest.Stream).Open })
}
