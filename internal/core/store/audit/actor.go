package audit

// Actor names the local user, and the program that calls on their behalf, if there is one.
func Actor(caller string) string {
	if caller == "" {
		return LocalUser()
	}
	return LocalUser() + " via " + caller
}
