package goss

// A difference is a way in which a check may give another verdict than the test that it was made of.
type difference string

const (
	followsLink   difference = "if the path is a link, we judge what it leads to, and goss judges the link itself"
	resolvesLink  difference = "we also take a link that leads to that path by another way"
	bothFamilies  difference = "we count IPv4 and IPv6 together, and goss keeps them apart"
	dualStack     difference = "we also take a listener on all of IPv4 and IPv6, which is only tcp6 or udp6 to goss"
	sameHost      difference = "we follow a redirect only on the same host, and never from HTTPS to HTTP"
	wholeHeader   difference = "we want a header's whole line, and goss takes a part of one"
	hostIsTLSName difference = "we also ask for the certificate of the Host header's name"
	verifies      difference = "we verify the certificate, in spite of allow-insecure"
	trustsLocal   difference = "we do not verify a certificate on loopback, and goss does"
	wantsRefusal  difference = "we want a refusal or no route, and goss also passes when packets are dropped"
	wantsNoName   difference = "we want the answer that there is no such name, and goss also passes when DNS fails"
	roundsTimeout difference = "our timeout is in whole seconds, and at most a minute"
	ignoresEpoch  difference = "we compare a version without the installed epoch, and goss compares the text"
	mergesOptions difference = "we look for an option among those of both the mount and its file system"
	countsAsDF    difference = "we count free space as df does, without root's reserve, and want a free inode"
	foldsBlanks   difference = "we take any blank for any other, and goss wants the kernel's tabs"
	judgesProcess difference = "we do not count a zombie or a stopped process as running, " +
		"and we know a program by more than the kernel's 15 bytes of its name"
	judgesService difference = "we go by more than is-active and is-enabled, such as a restart loop, " +
		"a socket that can start it, or an init script that has exited"
)

// neverPasses is for a slip whose intent is plain.
func neverPasses(why string) difference {
	return difference("we check what was meant, but this never passes in goss, which " + why)
}
