package gateway

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestInputGrowsWithArrivingBytesAndShrinksAfterwards(t *testing.T) {
	const frame = 10 << 20
	in := new(input)
	in.data = in.own[:0]
	for len(in.data) < frame {
		in.data = in.data[:cap(in.data)]
		in.advance(0, frame+100)
		assert.LessOrEqual(t, cap(in.data), min(max(2*len(in.data), busyInputBytes, cap(in.borrowed.bytes)), frame+101))
	}
	in.advance(frame, frame+100)
	assert.Len(t, in.data, 100)
	assert.LessOrEqual(t, cap(in.data), maxPooledBytes)
	in.advance(100, frame+100)
	assert.Equal(t, idleInputBytes, cap(in.data))
	assert.Nil(t, in.borrowed)
}
