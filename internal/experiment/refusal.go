package experiment

// RefusalLead starts the line that an agent adds to a launch's log while a healthy server fails its requests. Progress
// keeps showing that line, since the server may go on logging others that do not say what is wrong.
const RefusalLead = "[healthy, but "
