
document.title = `${data.core} · heapcore`;
const overview = data.why.family ? [pair(findings(), familyMemory()), processes(), memory()] : pair(findings(), memory());
const sections = [headline(), warnings(), growth(), overview, devices(), picture(), pair(leaks(), tasks()), tables(), maps()];
document.body.append(header(), html("main", {}, sections, glossary()), footer());
