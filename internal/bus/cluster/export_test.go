package cluster

// ClientLogin returns the port that the embedded server has to open, and the node's own login.
func (c *Cluster) ClientLogin() (url, user, password string) {
	return c.embedded.server.Load().ClientURL(), busAccount, c.embedded.password
}

// CheckLogin reads the credentials for an external cluster, and connects to nothing.
func CheckLogin(o Options) error {
	_, err := o.loadLogin()
	return err
}
