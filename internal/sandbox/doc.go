// Package sandbox is what the local and Docker lanes share: the supervisor that
// is process 1 inside, the conversation with it, and the care of the folders
// that a command may write.
//
// A Job goes through Prepare, Supervise and Finish. The lane supplies the
// boundary, as a program that starts Job.SupervisorArgv inside it.
package sandbox
