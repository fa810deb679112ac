// Two sounds, so that a drone can be told from a fault without looking.

const TONES_HZ = { drone: [1047, 784, 1047, 784], fault: [330, 0, 262] };
const TONE_S = 0.18;
const REPEAT_S = { drone: 1, fault: 2 };

export const audio = new AudioContext();
let quietUntilS = 0;

export function sound(kind) {
  if (audio.state !== "running" || audio.currentTime < quietUntilS) return;
  quietUntilS = audio.currentTime + REPEAT_S[kind];
  TONES_HZ[kind].forEach((frequency, index) => {
    if (!frequency) return;
    const tone = new OscillatorNode(audio, { type: "square", frequency });
    tone.connect(new GainNode(audio, { gain: 0.2 })).connect(audio.destination);
    tone.start(audio.currentTime + index * TONE_S);
    tone.stop(audio.currentTime + (index + 1) * TONE_S);
  });
}
