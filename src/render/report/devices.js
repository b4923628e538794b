
function devices() {
  const { why } = data;
  if (!why.devices) return null;
  const figures = ["reserved", "allocated", "leaked", "garbage", "cached", "releasable", "peak"].map((key) => [key, key, size]);
  const remark = ({ ownerless, failures }) =>
    [ownerless > 0 && `${size(ownerless)} has no known owner`, failures > 0 && counted(failures, "failed request")].filter(isPresent).join(", ") || null;
  const rows = { devices: why.devices.map((device) => ({ ...device, remark: remark(device) })), omitted: why.omitted };
  const about = ["PyTorch has ", term("reserved"), " memory from the driver, which is ", term("allocated"), " or ", term("cached"),
    ". None of it is in the host's figures. What the CUDA context and other libraries take is not seen, so nvidia-smi shows more."];
  const holders = why.devices.map((owner) => ({ title: `Retainers on ${owner.name}`, owner, key: "retainers", heading: "retainer", columns: AMOUNTS, first: 5 }));
  return section("devices", ofParent("GPU memory"),
    table({ owner: rows, key: "devices", heading: "device", columns: figures, about }).node,
    holders.length === 1 ? titledTable(holders[0].title, holders[0]) : tabbedTables(holders));
}
