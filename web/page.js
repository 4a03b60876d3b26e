const status = document.getElementById("status");
const worker = new Worker("worker.js", { type: "module" });

function showTensors(tensors) {
  status.textContent = `${tensors.length} tensors`;
  for (const { name, dtype, shape, nbytes } of tensors) {
    const button = document.createElement("button");
    button.textContent = name;
    button.onclick = () => worker.postMessage(name);
    const row = document.getElementById("tensors").insertRow();
    for (const cell of [button, dtype, shape.join(" × "), nbytes]) row.insertCell().append(cell);
  }
  worker.postMessage(tensors[0].name);
}

worker.onmessage = ({ data }) => {
  if (data.tensors) showTensors(data.tensors);
  if (data.values) document.getElementById("values").textContent = data.values;
  if (data.error) status.textContent = data.error;
};
