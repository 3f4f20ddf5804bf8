package stomp_test

import "testing"

func TestAMissingPermissionIsRefused(t *testing.T) {
	address := start(t, "{allow-anonymous: true, queues: {mine: {}, private: {}}, users: {anonymous: {send: [mine], consume: [mine]}}}")
	for _, command := range []string{"SEND", "SUBSCRIBE"} {
		c := connect(t, address)
		c.do(command, "destination:/queue/mine", "id:1")
		c.write(command, "", "destination:/queue/private", "id:2")
		c.refused(`user "anonymous" may not`)
	}
}
